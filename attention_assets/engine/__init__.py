"""What a stage declares (`table`, `settings`, `step`, `page`), and what builds and stores it (`plan`, `runner`)."""
