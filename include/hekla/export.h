#pragma once

/* Marks what the shared libraries export. Everything else in them is hidden. */
#ifndef _WIN32
#define HEKLA_API __attribute__((visibility("default")))
#elif defined(HEKLA_EXPORTING)
#define HEKLA_API __declspec(dllexport)
#else
#define HEKLA_API
#endif
