// Times XLA's own C++, as built into the tensorflow-cpu wheel.
//
//   driver serve FILE      for each stage named on standard input, runs it once and prints
//                          the CPU seconds, so that the caller can alternate with its own runs
//   driver schedule FILE   prints the module with a flat call graph and XLA's schedule
//
// XLA aborts on some valid modules. The caller then sees the output end.
#include <sys/resource.h>

#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <string>

#include "xla/hlo/analysis/alias_info.h"
#include "xla/hlo/analysis/hlo_alias_analysis.h"
#include "xla/hlo/analysis/hlo_dataflow_analysis.h"
#include "xla/hlo/analysis/hlo_reachability.h"
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/hlo/transforms/simplifiers/flatten_call_graph.h"
#include "xla/hlo/transforms/simplifiers/hlo_memory_scheduler.h"
#include "xla/hlo/utils/hlo_live_range.h"
#include "xla/service/call_graph.h"
#include "xla/service/hlo_cost_analysis.h"
#include "xla/service/hlo_domain_map.h"
#include "xla/service/hlo_verifier.h"

namespace {

double Seconds(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void Schedule(xla::HloModule& module, const xla::AliasInfo& info) {
  auto size = [](const xla::BufferValue& value) {
    return xla::ShapeUtil::ByteSizeOf(value.shape(), /*pointer_size=*/8);
  };
  xla::FlattenCallGraph().Run(&module).value();
  CHECK_OK(module.set_schedule(xla::ScheduleModule(&module, &info, size).value()));
}

// Every time includes freeing the result, except that of parsing.
void Serve(const std::string& text, xla::HloModule& module, const xla::AliasInfo& info) {
  const std::map<std::string, std::function<double()>> stages = {
      {"parse",
       [&] {
         std::unique_ptr<xla::HloModule> kept;
         return Seconds([&] { kept = xla::ParseAndReturnUnverifiedModule(text).value(); });
       }},
      {"print", [&] { return Seconds([&] { module.ToString(); }); }},
      {"call_graph", [&] { return Seconds([&] { xla::CallGraph::Build(&module); }); }},
      {"domains", [&] { return Seconds([&] { xla::HloDomainMap::Create(&module, "").value(); }); }},
      {"dataflow_with_uses",
       [&] {
         return Seconds([&] {
           auto dataflow = xla::HloDataflowAnalysis::Run(module).value();
           for (const xla::HloValue* value : dataflow->values()) value->GetUses();
         });
       }},
      {"alias", [&] { return Seconds([&] { xla::HloAliasAnalysis::Run(&module, &info).value(); }); }},
      {"live_ranges",
       [&] {
         auto alias = xla::HloAliasAnalysis::Run(&module, &info).value();
         return Seconds([&] {
           xla::HloLiveRange::Run(module.schedule(), *alias, module.entry_computation()).value();
         });
       }},
      {"verify",
       [&] {
         auto fresh = xla::ParseAndReturnUnverifiedModule(text).value();
         return Seconds([&] {
           xla::HloVerifier verifier(/*layout_sensitive=*/false, /*allow_mixed_precision=*/true);
           verifier.Run(fresh.get()).value();
         });
       }},
      {"cost",
       [&] {
         return Seconds([&] {
           xla::HloCostAnalysis analysis;
           CHECK_OK(module.entry_computation()->Accept(&analysis));
         });
       }},
      {"reachability",
       [&] {
         return Seconds([&] {
           for (const xla::HloComputation* each : module.computations()) {
             xla::HloReachabilityMap::Build(each);
           }
         });
       }},
  };
  for (std::string name; std::getline(std::cin, name);) {
    std::cout << stages.at(name)() << std::endl;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: driver serve|schedule FILE\n";
    return 2;
  }
  const rlimit no_core_files = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  std::stringstream text;
  text << std::ifstream(argv[2], std::ios::binary).rdbuf();
  auto module = xla::ParseAndReturnUnverifiedModule(text.str());
  if (!module.ok()) {
    std::cerr << module.status().message() << "\n";
    return 1;
  }
  const xla::AliasInfo info;
  if (std::string(argv[1]) == "schedule") {
    Schedule(**module, info);
    std::cout << (*module)->ToString(xla::HloPrintOptions().set_print_large_constants(true));
  } else {
    Serve(text.str(), **module, info);
  }
  return 0;
}
