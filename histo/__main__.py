"""The `histo` command."""

from labels.core.cli import Program

main = Program("histo", help="Train and apply whole-slide classifiers.")

if __name__ == "__main__":
    main()
