def write_parts(a,b): pass
