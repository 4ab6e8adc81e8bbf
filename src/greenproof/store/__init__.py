"""What is kept under .greenproof/."""
