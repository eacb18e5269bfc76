#include "distributed/mesh.h"

#include <utility>

namespace tactus::detail {

Mesh::Mesh(std::shared_ptr<ProcessGroup> all, int tensor_size)
    : world(std::move(all)), data(world), tensor(std::make_shared<ProcessGroup>()) {
  if (tensor_size == world->size()) {
    std::swap(data, tensor);
  } else if (tensor_size > 1) {
    data = world->split(world->rank() % tensor_size);
    tensor = world->split(world->rank() / tensor_size);
  }
}

}  // namespace tactus::detail
