"""A verdict as terminal text, a page, GitHub's annotations or JUnit XML."""
