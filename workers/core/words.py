"""Split text into words. Chinese has no spaces, so it is segmented first."""

import polars as pl

CHINESE_CHARACTER = r"[\u3400-\u9fff]"
# Links, addresses, mentions and long numbers identify people, and say nothing of their interests.
IDENTIFIERS = r"https?://[!-~]+|[a-z0-9_.+-]*@[a-z0-9_.-]+|\+?[0-9][0-9 ().-]{7,20}[0-9]"
# A word or an emoji. The ranges are combining marks, without which Indic and Thai words would break at each vowel.
WORD = r"[\p{L}\p{N}_\u0300-\u036f\u0900-\u0963\u0966-\u0eff]+|[\U0001f300-\U0001faff]"
# A Chinese character has a meaning apart from its word, and some punctuation shows a writer's style.
MEANINGFUL_CHARACTER = r"[\u3400-\u9fff!?~【]"


def split_words(texts: pl.Series, with_characters: bool = False) -> pl.Series:
    """A list of lower-case words for each text. `with_characters` adds each meaningful character as a word."""
    texts = texts.fill_null("").str.normalize("NFKC").str.to_lowercase()
    texts = texts.str.replace_all(IDENTIFIERS, " ")
    texts = _segment_chinese(texts)
    words = texts.str.extract_all(WORD)
    if with_characters:
        return words.list.concat(texts.str.extract_all(MEANINGFUL_CHARACTER))
    return words


def _segment_chinese(texts: pl.Series) -> pl.Series:
    """The texts with spaces between their Chinese words."""
    rows = texts.str.contains(CHINESE_CHARACTER).arg_true()
    if rows.is_empty():
        return texts
    import rjieba  # Imported here, so that other languages do not wait for its dictionary.

    segmented = [" ".join(rjieba.cut(text)) for text in texts.gather(rows)]
    return texts.scatter(rows, segmented)
