"""The site's pages. A page may put several subjects together, so all of them stand above the subjects."""
