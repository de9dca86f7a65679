import sys

from tapwise._command import main

sys.exit(main())
