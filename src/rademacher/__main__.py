import sys

from rademacher._cli.app import main

if __name__ == "__main__":
    sys.exit(main())
