import polars as pl
import pytest

from workers.universe.sensitive.sensitive_words import words_in_names, words_in_titles


def found(find, texts):
    texts = pl.Series(texts.split("|"))
    return texts.filter(find(texts).is_not_null()).to_list()


@pytest.mark.parametrize("find", [words_in_names, words_in_titles])
@pytest.mark.parametrize(
    "texts",
    [
        "Pregnancy test|MATERNITY jeans|Pre-natal vitamins|insulin_pen|Antidepressants|Incontinence pads|Viagra®",
        "Frühschwangerschaftstest|Blutzuckermessgerät|BLASENSCHWÄCHE|Blasenschwaeche|Inkontinenzeinlagen",
        "Test de grossesse|Préservatifs|preservatifs|Pre\u0301servatifs|Prueba de embarazo|Test di gravidanza",
        "Teste de gravidez|Zwangerschapstest|Test ciążowy|test ciazowy|Graviditetstest|Ægløsningstest|Raskaustesti",
        "早早孕验孕棒|Health & beauty pregnancy test|Healthy healthy pregnancy",
    ],
)
def test_product_words_are_found_in_any_language_case_or_accent(find, texts):
    assert found(find, texts) == texts.split("|")


def test_names_go_by_a_wider_list_than_titles():
    texts = "Konfession|faith|liberal|Cancer|Race|Santé|Gewerkschaftsmitglied|wyznanie|Pharmacy|Politics"
    assert found(words_in_names, texts) == texts.split("|")
    assert found(words_in_titles, texts) == []


def test_ordinary_goods_are_left_alone():
    anywhere = (
        "Church candle|Health and Beauty|Health & Beauty|Healthy snacks|Medicine ball|Churchill mug|Race car|"
        "Kosher salt|Insulated flask|No preservatives|Condominium|Hive tool|Christian Dior|Conservatory|"
        "Lavender oil, not suitable during pregnancy|Kosher salt, kosher dill"
    )
    titles = "Faith Hill|Liberal helping bowl|Inflatable political globe|Cancer zodiac mug|The Cake Bible|Mount Gay rum"
    assert found(words_in_names, anywhere) == []
    assert found(words_in_titles, f"{anywhere}|{titles}") == []


def test_the_word_is_named_and_nothing_is_no_word():
    assert words_in_titles(pl.Series([None, "", "Blauer INSULINPEN M"])).to_list() == [None, None, "insulinpen"]
    assert words_in_names(pl.Series([], dtype=pl.String)).to_list() == []
