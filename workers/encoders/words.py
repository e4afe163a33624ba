"""Text as words. Chinese, which has no spaces, is segmented."""

import re
import unicodedata

HAN = re.compile(r"[\u3400-\u9fff]")
# Links, addresses, mentions and long numbers point at people, not at interests.
POINTERS = re.compile(r"https?://[!-~]+|(?<![\w.+-])[\w.+-]{0,64}@[\w.-]+|\+?\d[\d ().-]{7,20}\d", re.ASCII)
# \w alone would break Indic and Thai words at their vowel marks.
WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0eff]+|[\U0001f300-\U0001faff]")
# How someone writes says something too, and a Chinese character carries meaning across the words it is in.
CHARACTERS = re.compile(r"[\u3400-\u9fff!?~【]")


def split_words(text: str, with_characters: bool = False) -> list[str]:
    text = POINTERS.sub(" ", unicodedata.normalize("NFKC", text).lower())
    if HAN.search(text):
        import rjieba

        text = " ".join(rjieba.cut(text))
    return WORD.findall(text) + (CHARACTERS.findall(text) if with_characters else [])
