"""How wind, rain, temperature and a change to the site go with the counts."""
