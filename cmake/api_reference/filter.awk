# What Doxygen reads in place of a header.

# Headers specialise templates of these two, which Doxygen must know of in order to leave them out.
BEGIN { print "namespace Kokkos {} namespace std {}" }

/^\/\/\// {
  # Or a standard header's name would pass for an HTML tag.
  if (match($0, / <[a-z]+>/)) $0 = substr($0, 1, RSTART) "\\" substr($0, RSTART + 1)
  comment = comment $0 "\n"
  next
}

# A comment that stands before no declaration describes the header. Doxygen would drop it, or give
# it to the namespace among those of all other headers.
comment != "" && /^(namespace |#include |$)/ { comment = "/// @file\n/// @details\n" comment "\n" }

{
  printf "%s%s\n", comment, $0
  comment = ""
}
