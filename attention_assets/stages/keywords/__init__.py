"""What the words of a query mean: WordNet senses and names.

The daily step `synset_map` reads each query alone:

    word_forms.py      finds the words and phrases that WordNet has (Algorithm 5.3)
    senses.py          chooses their senses from the query's other words, or by spanning_tree.py (Algorithm 5.1)

The model step `query_keywords` learns from the whole log, and then applies what it learnt. `steps.py` gives the order:

    corpus.py          splits the log into shards, and counts its corpus statistics
    misspellings.py    learns `misspellings`
    sense_scores.py    learns `word_senses`: which sense of each word fits this log
    names.py           learns `name_phrases`, from the rules in name_rules.py and the user's corrections
    keyword_model.py   applies those three tables to queries, in the build and in the API; spans.py settles overlaps
    keyword_list.py    merges spellings into numbered keywords, and writes the result tables

Words used throughout:

    run     consecutive tokens of one query; a frame of runs has `first` (a token's index) and `length`
    term    a distinct word or phrase that has WordNet senses, by its number in `Terms`
    span    a run that is read as a term or a name
    key     a hash of a run's letters and digits, which the spellings of one name share
"""
