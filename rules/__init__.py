"""trtdoctor's built-in rules, one module for each cause."""
