// Ordinary C++: exceptions, virtual calls, templates and the standard library.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

struct Circle : Shape {
  explicit Circle(double radius) : radius(radius) {
    if (radius < 0) throw std::invalid_argument("negative radius");
  }
  double area() const override { return 3.25 * radius * radius; }
  double radius;
};

struct Rectangle : Shape {
  Rectangle(float width, float height) : width(width), height(height) {}
  double area() const override { return std::fabs(width * height); }
  float width, height;
};

static std::atomic<int> destroyed{0};
static thread_local int depth = 0;
static const std::string text = "the quick brown fox jumps over the lazy dog and the dog sleeps";

struct Guard {
  Guard() { ++depth; }
  ~Guard() { ++destroyed; }
};

static int descend(int levels) {
  Guard guard;
  if (levels == 0) throw depth;
  try {
    return descend(levels - 1) + 1;
  } catch (const std::exception &) {
    return -1;
  } catch (...) {
    throw;
  }
}

static void shapes() {
  std::vector<std::shared_ptr<Shape>> all;
  for (double size : {1.5, -2.0, 4.0}) {
    try {
      all.push_back(std::make_shared<Circle>(size));
    } catch (const std::invalid_argument &error) {
      std::cout << error.what() << '\n';
      all.push_back(std::make_shared<Rectangle>(size, 3.5f));
    }
  }
  std::function<double(double, const std::shared_ptr<Shape> &)> add =
      [](double sum, const auto &shape) { return sum + shape->area(); };
  std::cout << std::accumulate(all.begin(), all.end(), 0.0, add) << ' '
            << (dynamic_cast<Circle *>(all[1].get()) == nullptr) << '\n';
}

static void words() {
  std::unordered_map<std::string, int> counts;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) ++counts[word];
  std::map<std::string, int> sorted(counts.begin(), counts.end());
  std::vector<std::pair<std::string, int>> ranked(sorted.begin(), sorted.end());
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const auto &a, const auto &b) { return a.second > b.second; });
  for (const auto &[word, count] : ranked) std::cout << word << '=' << count << ' ';
  try {
    std::cout << sorted.at("cat");
  } catch (const std::out_of_range &) {
    std::cout << "no cat\n";
  }
}

int main() {
  shapes();
  words();
  try {
    descend(5);
  } catch (int thrown) {
    std::cout << thrown << ' ' << destroyed << '\n';
  }
}
