"""Renders a diagnosis: for the terminal, as Markdown, HTML, SARIF or workflow commands, and as a bundle."""
