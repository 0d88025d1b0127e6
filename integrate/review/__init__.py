"""Send discordant cases to a pathologist, and read the verdicts back."""
