"""GitHub: who has approved a change there, running its gate again, and the workflow for both."""
