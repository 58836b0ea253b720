@echo off
rem Lists Tandem's OpenCL driver in the registry, where the loader looks. With /u, takes it off. Run it as administrator.
setlocal
set key=HKLM\SOFTWARE\Khronos\OpenCL\Vendors
if /i "%~1"=="/u" (
  reg delete %key% /v "%~dp0tandem-opencl.dll" /f
) else (
  reg add %key% /v "%~dp0tandem-opencl.dll" /t REG_DWORD /d 0 /f
)
