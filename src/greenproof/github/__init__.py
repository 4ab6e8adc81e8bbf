"""What the action asks of GitHub: who has approved a change, and to run its gate again."""
