"""Reading a finished report of any release, so that an audit can hold it against its evidence."""
