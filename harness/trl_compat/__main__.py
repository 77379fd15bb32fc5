import sys

from trl_compat.cli import main

sys.exit(main())
