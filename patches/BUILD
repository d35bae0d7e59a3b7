exports_files(["series"] + glob(["*.patch"]))
