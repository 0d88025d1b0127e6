"""The `integrate` command."""

from labels.core.cli import Program

main = Program("integrate", help="Take a classifier's errors back to the genome.")

if __name__ == "__main__":
    main()
