cdef const void *find_table(str name, str dtype) except NULL
