"""An FAQ as a bot: its entries, their score, and "no good answer"."""
