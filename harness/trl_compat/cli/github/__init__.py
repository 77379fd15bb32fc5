"""What action.yml and the workflows run, so that their YAML holds no logic."""
