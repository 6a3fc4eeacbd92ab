"""The explorer: one offline HTML file about a published warehouse."""
