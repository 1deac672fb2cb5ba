"""Folders of evaluation logs, read beside the plain script that a user would otherwise write."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from benchmarks.harness import COMMAND, best_seconds, print_table, run_process
from rademacher._files.logs import read_logs

ITEMS, LOGS = 500, 200
TIME = "2026-01-01T00-00-00.000000"
QUESTIONS = [f"Question {item}: " + "Which of these words is odd? " * 5 for item in range(ITEMS)]
# Stands for each score until a model's own is put in, so that the rest is encoded only once.
BLANK = "?"


def filled(template: str, scores: list[str]) -> str:
    parts = template.split(json.dumps(BLANK))
    return "".join(part + score for part, score in zip(parts, [*scores, ""], strict=True))


def scores_of(model: int, right: str, wrong: str) -> list[str]:
    return np.where(np.random.default_rng(model).random(ITEMS) < 0.7, right, wrong).tolist()


def harness_record(item: int, question: str) -> dict[str, object]:
    digest = sha256(question.encode()).hexdigest()
    return {
        "doc_id": item,
        "doc": {"question": question, "choices": ["a", "b"], "label": 0},
        "target": "0",
        "arguments": {f"gen_args_{n}": {"arg_0": question, "arg_1": " a"} for n in range(2)},
        "resps": [[["-0.62", "False"]]] * 2,
        "filtered_resps": [["-0.62", "False"]] * 2,
        "filter": "none",
        "metrics": ["acc"],
        **dict.fromkeys(["doc_hash", "prompt_hash", "target_hash"], digest),
        "acc": BLANK,
    }


def write_harness(folder: Path, models: int) -> None:
    lines = "".join(json.dumps(harness_record(*pair)) + "\n" for pair in enumerate(QUESTIONS))
    for model in range(models):
        own = folder / f"org__model{model}"
        own.mkdir()
        results = {"model_name": f"org/model{model}", "configs": {"odd": {"num_fewshot": 0}}}
        (own / f"results_{TIME}.json").write_text(json.dumps(results))
        (own / f"samples_odd_{TIME}.jsonl").write_text(
            filled(lines, scores_of(model, "1.0", "0.0"))
        )


def inspect_samples() -> list[dict[str, object]]:
    usage = {"model": {"input_tokens": 134, "output_tokens": 200, "total_tokens": 334}}
    score = {"choice": {"value": BLANK, "answer": "A", "explanation": "ANSWER: A", "history": []}}
    rest = {"epoch": 1, "target": "A", "scores": score, "model_usage": usage, "completed": True}
    return [{"id": item, "input": text, **rest} for item, text in enumerate(QUESTIONS)]


def inspect_header(model: int) -> dict[str, object]:
    dataset = {"samples": ITEMS, "sample_ids": list(range(ITEMS))}
    spec = {"created": TIME, "task": "odd", "model": f"org/model{model}", "dataset": dataset}
    return {"version": 2, "status": "success", "eval": spec}


def write_archives(folder: Path, models: int) -> None:
    samples = inspect_samples()
    summaries, base = json.dumps(samples), folder / "base.zip"
    with ZipFile(base, "w", ZIP_DEFLATED) as archive:
        for sample in samples:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    for model in range(models):
        with ZipFile(shutil.copy(base, folder / f"{model}.eval"), "a", ZIP_DEFLATED) as archive:
            archive.writestr("summaries.json", filled(summaries, scores_of(model, '"C"', '"I"')))
            archive.writestr("header.json", json.dumps(inspect_header(model)))
    base.unlink()


def write_documents(folder: Path, models: int) -> None:
    events = [{"event": "model", "input": [{"role": "user", "content": "attachment://0"}]}] * 8
    samples = json.dumps([sample | {"events": events} for sample in inspect_samples()])
    for model in range(models):
        scored = filled(samples, scores_of(model, '"C"', '"I"'))
        text = filled(json.dumps(inspect_header(model) | {"samples": BLANK}), [scored])
        (folder / f"{model}.json").write_text(text)


def write_promptfoo(folder: Path, models: int) -> None:
    grading = {"pass": True, "score": 1, "reason": "All assertions passed", "componentResults": []}
    for model in range(models):
        shared = {"promptIdx": 0, "promptId": "0", "provider": {"id": f"model{model}"}}
        results = [
            shared
            | {"testIdx": item, "testCase": {"vars": {"question": text}}, "success": passed == "1"}
            | {"prompt": {"raw": text, "label": "{{question}}"}, "gradingResult": grading}
            for item, (text, passed) in enumerate(
                zip(QUESTIONS, scores_of(model, "1", "0"), strict=True)
            )
        ]
        (folder / f"{model}.json").write_text(json.dumps({"results": {"results": results}}))


def plain_promptfoo(folder: Path) -> object:
    outputs = (json.loads(f.read_bytes()) for f in folder.iterdir())
    return [[result["success"] for result in output["results"]["results"]] for output in outputs]


def plain_harness(folder: Path) -> object:
    files = folder.glob("*/samples_*")
    return [[json.loads(line)["acc"] for line in f.read_bytes().splitlines()] for f in files]


def plain_archives(folder: Path) -> object:
    return [grades(json.loads(ZipFile(f).read("summaries.json"))) for f in folder.iterdir()]


def plain_documents(folder: Path) -> object:
    return [grades(json.loads(f.read_bytes())["samples"]) for f in folder.iterdir()]


def grades(samples: list[dict]) -> list[str]:
    return [sample["scores"]["choice"]["value"] for sample in samples]


def measure(
    write: Callable[[Path, int], None], plain: Callable[[Path], object], models: int
) -> Iterator[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, models)
        yield sum(path.stat().st_size for path in folder.rglob("*.*")) / 1e6
        for read in (partial(plain, folder), partial(read_logs, [folder])):
            yield best_seconds(read, 2, warm_up=False)
        yield from run_process([*COMMAND, "select", folder])


def main() -> None:
    print(f"Each log has {ITEMS} items. The plain script only pulls out the scores with `json`.\n")
    formats = [
        ("lm-evaluation-harness", write_harness, plain_harness),
        ("Inspect .eval", write_archives, plain_archives),
        ("Inspect .json", write_documents, plain_documents),
        ("promptfoo .json", write_promptfoo, plain_promptfoo),
    ]
    print_table(
        ["Format", "Logs", "MB", "Plain script, s", "Reading, s", "`select`, s", "Peak MB"],
        ([name, LOGS, *measure(write, plain, LOGS)] for name, write, plain in formats),
    )
