"""Text as words. Chinese, which has no spaces, is segmented."""

import polars as pl

HAN = r"[\u3400-\u9fff]"
# Links, addresses, mentions and long numbers point at people, not at interests.
POINTERS = r"https?://[!-~]+|[a-z0-9_.+-]*@[a-z0-9_.-]+|\+?[0-9][0-9 ().-]{7,20}[0-9]"
# Letters alone would break Indic and Thai words at their vowel marks.
WORD = r"[\p{L}\p{N}_\u0300-\u036f\u0900-\u0963\u0966-\u0eff]+|[\U0001f300-\U0001faff]"
# How someone writes says something too, and a Chinese character carries meaning across the words it is in.
CHARACTERS = r"[\u3400-\u9fff!?~【]"


def split_words(texts: pl.Series, with_characters: bool = False) -> pl.Series:
    """A list of words for each text."""
    texts = texts.fill_null("").str.normalize("NFKC").str.to_lowercase().str.replace_all(POINTERS, " ")
    if len(chinese := texts.str.contains(HAN).arg_true()):
        import rjieba

        texts = texts.scatter(chinese, [" ".join(rjieba.cut(text)) for text in texts.gather(chinese)])
    words = texts.str.extract_all(WORD)
    return words.list.concat(texts.str.extract_all(CHARACTERS)) if with_characters else words
