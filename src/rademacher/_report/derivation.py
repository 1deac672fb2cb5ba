"""A certificate's steps, the rules that they name, and where it came from. For pages only."""

from collections.abc import Iterator

from rademacher._certificate.record import Certificate, Step
from rademacher._report.view import Item, Section
from rademacher._report.wording import short
from rademacher.bounds._rule import known_rules


def sections(certificate: Certificate) -> list[Section]:
    spent = sum(step.delta for step in certificate.steps)
    ledger = (
        f"The claim may fail with probability delta = {certificate.delta:g}, of which these steps "
        f"spend {spent:g}. Figures are rounded here, and exact in the certificate's file."
    )
    steps = [
        Item(f"step {number}", f"{step.label}. Rule:", list(_details(step)), see=step.rule)
        for number, step in enumerate(certificate.steps, 1)
    ]
    verify = (
        "Anyone with the certificate's file can replay these steps with rademacher check, "
        "and with the data too can recompute their inputs."
    )
    return [
        Section("Derivation", [ledger], items=steps, page_only=True),
        Section("Rules used", items=list(_rules(certificate)), page_only=True),
        Section("Checking it", [verify], items=_origin(certificate), page_only=True),
    ]


def _details(step: Step) -> Iterator[tuple[str, str]]:
    for name, position in step.links.items():
        yield name, f"the result of step {position + 1}"
    for name, value in step.inputs.items():
        yield name, _brief(value)
    if step.seed is not None:
        yield "seed", str(step.seed)
    if step.delta:
        yield "delta spent", f"{step.delta:g}"
    for choice in step.choices:
        inputs = ", ".join(f"{name} = {_brief(value)}" for name, value in choice.inputs.items())
        yield f"choice of {choice.what}", f"{choice.nats:.4g} nats by {choice.scheme} ({inputs})"
    yield "result", _brief(step.result)


def _brief(value: object) -> str:
    if isinstance(value, tuple):
        more = f", ... ({len(value):,} values)" if len(value) > 4 else ""
        return ", ".join(map(_brief, value[:4])) + more
    return f"{value:.6g}" if isinstance(value, float) else short(value)


def _rules(certificate: Certificate) -> Iterator[Item]:
    names = [
        name
        for step in certificate.steps
        for name in (step.rule, *(choice.scheme for choice in step.choices))
    ]
    for name in dict.fromkeys(names):
        if rule := known_rules().get(name):
            yield Item(name, rule.statement, [("proof", f"rademacher proof {name}")])
        else:
            yield Item(name, "This version of rademacher does not know this rule.")


def _origin(certificate: Certificate) -> list[Item]:
    settings = [(name, short(value, 200)) for name, value in certificate.settings.items()]
    digests = [*certificate.fingerprints.items(), ("certificate", certificate.digest)]
    return [
        Item("made by", f"rademacher {certificate.library_version}, {certificate.job}", settings),
        Item("digests", "These identify the inputs. None of them is a signature.", digests),
    ]
