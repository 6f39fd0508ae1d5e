import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn.data.segmentation import clean_phrase, read_word, split_sentences, split_words

PARTS = [
    *"aB3 \n\r\t.-$\\{}()\"'`%&~é数\x00\u200b\xad\ud83d\u2028",
    "\n\n",
    ". The ",
    "\\textbf{",
    "\\frac",
    "<i>",
    "e.g.",
]
texts = st.one_of(st.text(), st.lists(st.sampled_from(PARTS), max_size=60).map("".join))


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@given(texts)
def test_sentences_hold_every_character_once(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@given(texts)
def test_words_are_ordered_ranges_that_can_be_read(text):
    words = split_words(text)
    for start, end, word in zip(*words, strict=True):
        assert text[start:end].replace("\xad", "-") == word.replace("\xad", "-")
    assert all(end <= start for end, start in zip(words.ends, words.starts[1:], strict=False))
    for word in words.texts:
        read_word(word)[0].encode()  # a tokenizer takes only what UTF-8 can hold
    assert "\n" not in clean_phrase(text)


@pytest.mark.parametrize(
    "parts",
    [
        ["We follow Lee et al. (2019), e.g. in Fig. 2.", "It gains 3.5 points."],
        ['A stray " mark opens here.', "Another sentence (unclosed follows.", 'The last has one " too.'],
        ["• We list one thing.", "It goes on.", "➢ We list another.", "So does it."],
        ["It gains 1. 7 points , from 7 6 . 3 to 7 8 .", "That was in 2019.", "45 runs followed."],
        ["It is hard\r\nwrapped.", '"Quoted" words start this one.'],
    ],
)
def test_sentence_boundaries(parts):
    assert sentences(" ".join(parts)) == parts


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \t\n", "\r\r", "\f"])
def test_a_blank_line_ends_a_title(gap):
    assert sentences(f"A Title{gap}and its text.") == ["A Title", "and its text."]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("image classifi-\ncation", "image classification"),
        ("image classifi-\r\n  cation", "image classification"),
        ("self-\nsupervised learning", "self-supervised learning"),
        ("graph-\nbased parser", "graph-based parser"),
        ("multi-\nple real-\nistic classi-\nfi-\ners", "multiple realistic classifiers"),
        ("short-\nand long-term", "short- and long-term"),
        ("end-\nto-end", "end-to-end"),
        ('Na\\"{\\i}ve net\\-work', "Naïve network"),
        ("ResNet-\n50", "ResNet-50"),
        ("state-of-the-\nart", "state-of-the-art"),
        ("classi\xadﬁer", "classifier"),
        ("\\textbf{beam} search", "beam search"),
        ("beam} search", "beam search"),
        ("CLIP)", "CLIP"),
        ("$k$-means", "k-means"),
        ("$\\alpha$-helix", "α-helix"),
        ('Schr\\"odinger equation', "Schrödinger equation"),
        ("<i>E. coli</i> genome", "E. coli genome"),
        ("Q&A at 50% of $5", "Q&A at 50% of $5"),
    ],
)
def test_clean_phrase(written, meant):
    assert clean_phrase(written) == meant


@pytest.mark.parametrize("wrapped", ["state-of-\nthe-art", "end-\nto-end", "long-\nterm", "graph-\r\nbased"])
def test_a_compound_reads_the_same_when_a_line_ends_in_it(wrapped):
    assert split_words(wrapped).texts == split_words("".join(wrapped.split())).texts


def test_markup_is_no_word_and_money_is_no_formula():
    words = split_words("\\emph{Beam} search~\\cite{lee19} costs $5 or $10.").texts
    assert words == ["Beam", "search", "costs", "$", "5", "or", "$", "10", "."]
