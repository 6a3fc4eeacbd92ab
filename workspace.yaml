load_from:
  - python_module:
      module_name: attention_assets.definitions
      attribute: defs
      location_name: attention_assets
