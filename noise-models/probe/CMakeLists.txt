add_executable(detour-probe main.cpp measure.cpp inject.cpp keeper.cpp supervise.cpp)
target_include_directories(detour-probe PRIVATE ${PROJECT_SOURCE_DIR})
install(TARGETS detour-probe RUNTIME DESTINATION detour/_probe)
