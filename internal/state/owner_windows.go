package state

func giveToFolderOwner(string) {}
