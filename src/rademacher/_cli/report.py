"""`rademacher report`."""

import sys
from pathlib import Path

from rademacher._cli.outputs import Common, show


def report(
    certificate: Path,
    /,
    *,
    out: Path | None = None,
    export: Path | None = None,
    json: bool = False,
) -> int:
    """Turn a saved certificate into one self-contained HTML page, and print it as text.

    The certificate is checked first. One that fails gets no page, and exit status 1.

    Examples:

    ```
    rademacher report best.cert.json --out report.html
    rademacher report best.cert.json --export leaderboard.csv
    ```

    Parameters
    ----------
    certificate
        A file written by a job's --out.
    out
        Write the page here, or Markdown if the name ends in .md.
    export
        Write the leaderboard, or else the bounds, here as CSV.
    json
        Print one JSON object and nothing else.
    """
    from rademacher._check.check import check

    options = Common(json=json, report=out, export=export)
    options.check([certificate])
    result = check(certificate)
    if not result.passed:
        show(result, Common(json=json))
        return 1
    show(result.certificate, options)
    if not (out or export or json):
        print("\nAdd --out FILE.html to write the page.", file=sys.stderr)
    return 0
