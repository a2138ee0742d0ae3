// Computes y = a * x + y on the GPU.
//
//     cc examples/c/saxpy.c -lOpenCL -o saxpy && niobe run -- ./saxpy

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1024

static const char *source = "kernel void saxpy(float a, global const float *x, global float *y) {"
                            "    size_t i = get_global_id(0);"
                            "    y[i] += a * x[i];"
                            "}";

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, status);
        exit(EXIT_FAILURE);
    }
}

// Niobe gives this callback the cause of every error, in a sentence.
static void CL_CALLBACK explain(const char *cause, const void *details, size_t size, void *data) {
    (void)details, (void)size, (void)data;
    fprintf(stderr, "%s\n", cause);
}

int main(void) {
    float a = 2, x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = i;
        y[i] = 1;
    }

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL), "finding a GPU");
    cl_context context = clCreateContext(NULL, 1, &device, explain, NULL, &status);
    check(status, "creating a context");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "creating a queue");

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "creating the program");
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL), "building the program");
    cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
    check(status, "creating the kernel");

    cl_mem x_buffer = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof x, x, &status);
    check(status, "creating x");
    cl_mem y_buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof y, y, &status);
    check(status, "creating y");
    check(clSetKernelArg(kernel, 0, sizeof a, &a), "setting a");
    check(clSetKernelArg(kernel, 1, sizeof x_buffer, &x_buffer), "setting x");
    check(clSetKernelArg(kernel, 2, sizeof y_buffer, &y_buffer), "setting y");

    size_t count = COUNT;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL), "launching");
    check(clEnqueueReadBuffer(queue, y_buffer, CL_BLOCKING, 0, sizeof y, y, 0, NULL, NULL), "reading y");

    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += y[i];
    printf("the sum is %.0f\n", sum);

    clReleaseMemObject(y_buffer);
    clReleaseMemObject(x_buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
