decls:
  encoding/json.Unmarshal: false # It is flagged for its use of reflection, and depends only on its input.
