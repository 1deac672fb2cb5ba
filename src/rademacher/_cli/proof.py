"""`rademacher proof`."""

from rademacher._cli.outputs import print_text


def proof(rule: str | None = None, /) -> int:
    """Print the written proof of a rule that a certificate names, or list the rules.

    For example:

    ```
    rademacher proof gaffke
    rademacher proof generalisation
    ```

    Parameters
    ----------
    rule
        The name of a rule, or of a page of proofs.
    """
    from rademacher._proofs import proof_text
    from rademacher.bounds._rule import known_rules

    rules = dict(sorted(known_rules().items()))
    if rule is None:
        width = max(map(len, rules))
        print_text("\n".join(f"{name:{width}}  {one.statement}" for name, one in rules.items()))
    else:
        print_text(proof_text(rules[rule].page if rule in rules else rule))
    return 0
