import pytest
import sacrebleu

from foveate.cli import main
from foveate_export.evaluation.running import translate_lines
from foveate_export.evaluation.translation import length_bands, score
from foveate_runtime import EngineSettings, Translator
from tests.checkpoints import sentences


def test_a_file_may_be_longer_than_the_queue_and_a_bad_line_is_named(tiny_bundle):
    lines = sentences("en")[:12]
    with Translator(tiny_bundle, settings=EngineSettings(max_queue=5)) as translator:
        texts = [each.text for each in translate_lines(translator, lines, "a.en")]
        assert texts == [translator.translate([line])[0].text for line in lines]
        with pytest.raises(ValueError, match=r"a\.en, line 13: the text has"):
            translate_lines(translator, [*lines, "word " * 500_000], "a.en")


def test_chinese_is_scored_by_character():
    bleu, _ = score(["我今天很高兴见到你"], ["我今天很高兴见到他"], "zh")
    assert "tok:zh" in bleu.signature
    assert bleu.value > 50


def test_the_command_prints_sacrebleus_own_scores(t5_bundle, tmp_path, capsys):
    sources, references = sentences("en")[:3], sentences("de")[:3]
    (tmp_path / "test.en").write_text("\n".join(sources), encoding="utf-8")
    (tmp_path / "test.de").write_text("\n".join(references), encoding="utf-8")
    with Translator(t5_bundle) as translator:
        output = [each.text for each in translator.translate(sources)]

    main(["evaluate", str(t5_bundle), "--data", str(tmp_path), "--by-length"])

    printed = capsys.readouterr().out
    assert f"{sacrebleu.corpus_bleu(output, [references]).score:.2f}  nrefs:1|case:mixed" in printed
    assert f"{sacrebleu.corpus_chrf(output, [references]).score:.2f}  nrefs:1" in printed
    assert "11-15 words: BLEU" in printed


def test_length_bands_count_words_or_chinese_characters():
    texts = ["a " * 10, "a " * 11, "我" * 11, "a " * 51]
    assert length_bands(texts) == {"1-10 words": [0], "11-15 words": [1, 2], "51+ words": [3]}
