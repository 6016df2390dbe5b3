"""Pure decisions: nothing here reads or writes anything outside its arguments."""
