"""What all three packages share: tables, ids, errors, output folders, statistics and reports."""
