package shell

func everyday() []program {
	return []program{
		{names: "cat,head,tail,wc", options: "* -n= -c=", operands: "r"},
		{names: "rm", options: "+rRfv", operands: "d"},
		{names: "touch,tee", options: "-a", operands: "w"},
	}
}
