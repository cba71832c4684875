tr a-z A-Z < words.txt > loud.txt
