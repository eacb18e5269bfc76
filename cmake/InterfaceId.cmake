# Writes the header `output`, whose TACTUS_INTERFACE_ID changes whenever a public header does.
# Plugins are compiled against those, so one of another id may not fit the program's memory.
file(GLOB_RECURSE headers ${include}/*.h)
set(sums "")
foreach(header ${headers})
  file(SHA256 ${header} sum)
  string(APPEND sums ${sum})
endforeach()
string(SHA256 id "${sums}")
string(SUBSTRING ${id} 0 12 id)
file(CONFIGURE OUTPUT ${output} CONTENT "#pragma once\n\n#define TACTUS_INTERFACE_ID \"${version} (${id})\"\n")
