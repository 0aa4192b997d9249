package statefile

func giveToFolderOwner(string) {}
