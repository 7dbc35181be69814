"""Fields, mentions, and their aggregation into records and line items."""
