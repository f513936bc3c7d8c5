version: v2
lint:
  use: [STANDARD]
  # The folder is the Python package foveate_proto, because foveate is the client.
  except: [PACKAGE_DIRECTORY_MATCH]
  # Its names are the Open Inference Protocol's.
  ignore: [foveate_proto/open_inference]
