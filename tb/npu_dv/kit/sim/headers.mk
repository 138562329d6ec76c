# Read after Verilator's makefile. Parsing its runtime's headers is half of a small design's build,
# so all builds with the same flags share them precompiled, in the folder HEADERS.
Vtop__ALL.o: private CPPFLAGS += -include $(HEADERS)/runtime.h
Vtop__ALL.o: | $(HEADERS)/runtime.h.gch

# Another build may be at it too, so each file takes its place whole.
$(HEADERS)/runtime.h.gch:
	mkdir -p $(@D)
	printf '#include "verilated.h"\n#include "verilated_dpi.h"\n' > runtime.h
	$(CXX) $(OPT_FAST) $(CXXFLAGS) $(CPPFLAGS) -x c++-header runtime.h -o runtime.h.gch
	mv runtime.h runtime.h.gch $(@D)
