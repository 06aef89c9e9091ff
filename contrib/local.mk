# Packaging
