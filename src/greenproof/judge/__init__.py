"""One judge: it takes steps, excuses what may be excused, and adds up the rest."""
