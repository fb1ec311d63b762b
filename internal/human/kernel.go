package human

import (
	"cmp"
	"regexp"
	"strings"
)

// functor finds the template argument that tells one generic kernel from the
// next: in PyTorch's, the functor or the function that made the lambda.
var functor = regexp.MustCompile(`\w*(?:Functor|_kernel_cuda|_kernel_impl|Kernel(?:CUDA)?Impl|_cuda_out|Ops?\b)\w*|cutlass_\w+`)

// KernelName shortens a demangled kernel name, which can run to kilobytes, to the
// function and what it does:
//
//	void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>>(int, ...)
//
// becomes "vectorized_elementwise_kernel<AddFunctor>".
func KernelName(name string) string {
	signature := strings.ReplaceAll(name, "(anonymous namespace)::", "")
	signature = strings.ReplaceAll(signature, "<unnamed>::", "")
	head, rest := signature, ""
	if i := strings.IndexAny(signature, "<("); i > 0 {
		head, rest = signature[:i], signature[i:]
	}
	if head == signature && !strings.Contains(head, "::") || strings.HasSuffix(head, " ") {
		return name // no C++ signature
	}
	if strings.HasPrefix(head, "std::enable_if") { // the return type comes first
		if _, function, ok := strings.Cut(rest, "::type "); ok {
			return KernelName(function)
		}
	}
	short := head[strings.LastIndexAny(head, ": ")+1:]
	if strings.HasPrefix(rest, "<") {
		for _, what := range functor.FindAllString(rest, 4) {
			if !strings.HasPrefix(what, "gpu_kernel") && what != "BinaryFunctor" && !strings.HasSuffix(what, "UnaryFunctor") {
				return short + "<" + what + ">"
			}
		}
	}
	return cmp.Or(short, name)
}
