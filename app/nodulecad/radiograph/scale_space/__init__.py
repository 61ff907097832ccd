"""The method of Schilham, van Ginneken and Loog, Medical Image Analysis 10 (2006) 247-258."""
