"""The `labels` command."""

from labels.core.cli import Program

main = Program("labels", help="Derive ground truth from a tumour's sequencing.")

if __name__ == "__main__":
    main()
