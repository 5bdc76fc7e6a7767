#include <iostream>

#include "backend/base/formatted.hpp"
#include "runtime/stored_tuning.hpp"
#include "runtime/tuner.hpp"
#include "tools/phrases.hpp"
#include "tools/prepared_run.hpp"

namespace hekla::tools {

void tune(const SessionArguments& arguments, const std::vector<std::string>& shapes, bool all) {
  const PreparedRun prepared(arguments, shapes);
  ProgressLine progress;
  const auto times = measure_variants(prepared.graph(), prepared.registry(), prepared.gpu(),
                                      arguments.options(progress), prepared.inputs());
  progress.erase();

  Tuning winners;
  for (const auto& [task, own] : times) winners[task] = own.best();
  store_tuning(prepared.device(), winners);

  double usual_total = 0;
  double best_total = 0;
  std::cout << "usual us   best us  task: variant\n";
  for (const auto& [task, own] : times) {
    const double usual = own.seconds.at(own.usual) * 1e6;
    const double best = own.seconds.at(own.best()) * 1e6;
    std::cout << formatted("{:>8.1f}  {:>8.1f}  {}: {}\n", usual, best, task, own.best());
    for (const auto& [variant, seconds] : own.seconds) {
      if (all)
        std::cout << formatted("{:>18.1f}    {}{}\n", seconds * 1e6, variant, variant == own.usual ? " (usual)" : "");
    }
    usual_total += usual;
    best_total += best;
  }
  std::cout << formatted("{:>8.1f}  {:>8.1f}  in all, stored for {}\n", usual_total, best_total,
                         device_phrase(prepared.device()));
}

}  // namespace hekla::tools
